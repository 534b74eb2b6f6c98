FROM python:3.11-slim
ENV PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 MIFI_HOME=/data
RUN useradd --create-home --uid 10001 mifi && install -d -m 700 -o mifi -g mifi /data /artifacts

# Left empty, this gives torch's default build, which brings its own CUDA libraries.
ARG TORCH_INDEX=
WORKDIR /src
COPY requirements.lock ./
RUN pip install --constraint requirements.lock ${TORCH_INDEX:+--extra-index-url $TORCH_INDEX} torch
COPY . .
# Your own packages, as pip takes them.
ARG PACKAGES=
RUN pip install --constraint requirements.lock '.[pettingzoo,s3]' $PACKAGES

USER mifi
WORKDIR /data
CMD ["mifi", "worker"]
