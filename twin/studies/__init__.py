"""`twin compare`: a problem's methods over several seeds. Each problem is a module of this package with a `Study`."""
