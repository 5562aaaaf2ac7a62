"""Problems: reading them from files and datasets, and splitting them."""
