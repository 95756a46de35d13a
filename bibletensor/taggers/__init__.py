"""The taggers, behind one protocol, and their model files."""
