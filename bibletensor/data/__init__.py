"""Finding a user's files, language codes, catalogues and downloads."""
