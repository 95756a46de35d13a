"""Word alignment: the cell index, IBM-2, symmetrisation and the alignment tensor."""
