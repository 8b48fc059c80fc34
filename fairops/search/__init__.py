"""Studies, the front and certification. The only importer of Optuna and Dask."""
