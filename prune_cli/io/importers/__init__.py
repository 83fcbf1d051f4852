"""Turn files as people save them into one wide table: files, tables, pieces, then the pool."""
