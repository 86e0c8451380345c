"""The file trees that agents and checks work in."""
