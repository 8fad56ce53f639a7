# One image for the master, the workers and the job in docker-compose.yml.
FROM python:3.11.9-slim-bookworm

# Spark's scripts call `ps`.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
RUN pip install --no-cache-dir pyspark==4.3.0 numpy==2.4.6 pyarrow==27.0.0 pandas==3.1.2 clevercsv==0.8.5 \
    jinja2==3.1.6 python-calamine==0.12.0 sqlglot==30.41.0 tqdm==4.70.2 tzlocal==5.4.5 xlsxwriter==3.3.8

WORKDIR /app
COPY pyproject.toml README.md ./
COPY sparktree sparktree
COPY jobs jobs
COPY benchmarks benchmarks
# A new volume takes its owner from the folder that it covers.
RUN pip install --no-cache-dir . \
    && useradd --create-home spark \
    && install --directory --owner spark /data
USER spark
