"""The systems of finite_elements.py, which scikit-fem assembles."""
