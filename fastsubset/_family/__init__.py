"""The families of models, one to a file. base.py says what the other layers may ask of one."""
