"""The lowest modes of large models, by Krait and by its peers."""
