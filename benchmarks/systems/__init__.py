"""What corpus.py and finite_elements.py share, and the systems of finite_elements.py."""
