# `fairops package` builds from a folder that holds only this file, service.py and what it adds.
service: service:Fairops
description: >
  One version of a model that fairops tuned and tested. src/release.json names it, and
  src/certificate.json has its verdict. Set FAIROPS_TOKEN before you serve it.
python:
  requirements_txt: requirements.txt
  # Locking would need the network, and would write the builder's package index into the bento.
  lock_packages: false
docker:
  system_packages: [libgomp1]  # for LightGBM
