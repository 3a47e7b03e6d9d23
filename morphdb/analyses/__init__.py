"""One module for each analysis. `registry.ANALYSES` lists them."""
