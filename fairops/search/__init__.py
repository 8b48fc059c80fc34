"""Studies, and the executors of their trials. The only importer of Optuna and Dask."""
