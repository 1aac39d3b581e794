"""Pictures and videos as people have them, and the pictures that are made from a mask."""
