"""The released path of the example exploration. Its code is hashed into ids, so it stays here."""
