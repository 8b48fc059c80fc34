name: fairops
channels:
  - conda-forge
# fairops itself is not installed. MLflow caches this environment by the file's text, so a second
# clone would run the first one's code; the entry points run it from the project folder instead.
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu>=2.9
  - pip:
      - anyio>=4.1
      - bentoml==1.4.40
      - charset-normalizer>=3.4
      - filelock>=3.18
      - great-expectations==1.25.0
      - jinja2>=3.1
      - joblib>=1.4
      - liac-arff>=2.5
      - lightgbm==4.7.0
      - matplotlib>=3.10
      - mlflow==3.19.0
      - numpy==2.4.6
      - optuna==5.1.0
      - packaging>=24
      - pandas==3.1.2
      - pooch>=1.8
      - prometheus-client>=0.10
      - psutil>=7
      - pyarrow>=20
      - pydantic>=2.11
      - pyreadstat>=1.3.9
      - python-calamine>=0.12
      - pyyaml>=6
      - rich>=14
      - scikit-learn==1.9.1
      - scipy==1.17.1
      - sqlalchemy>=2.0.36
      - sqlglot>=28
      - starlette>=0.40
      - threadpoolctl>=3.6
      - typer==0.31.1
      - uv>=0.9
      - xlsxwriter>=3.2
