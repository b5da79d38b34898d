"""How each language's projects are installed and tested. `kinds.py` lists them all."""
