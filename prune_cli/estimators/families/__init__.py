"""The model families: how each library's ensembles are read and rebuilt."""
