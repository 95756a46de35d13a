"""The default taggers of 0.2.0 and 0.3.0, so that their models give the tags that they gave. Nothing here trains."""
