# Behind a mirror: --build-arg PYTHON_IMAGE=registry.example.com/python:3.11-slim-bookworm
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
WORKDIR /source
COPY deploy/requirements.txt deploy/
RUN python -m venv /opt/ullage \
 && /opt/ullage/bin/pip install --no-cache-dir --require-hashes --requirement deploy/requirements.txt
COPY pyproject.toml README.md ./
COPY accounts accounts
COPY capacity capacity
COPY static static
COPY templates templates
RUN /opt/ullage/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/ullage /opt/ullage
# Only /data and /tmp are ever written. Group 0 owns /data because OpenShift picks the user and keeps that group.
RUN install --directory --owner 10001 --group 0 --mode 0770 /data
ENV PATH=/opt/ullage/bin:$PATH \
    HOME=/tmp \
    PYTHONUNBUFFERED=1 \
    ULLAGE_DATA_DIR=/data \
    ULLAGE_LOG_FORMAT=json
USER 10001:0
VOLUME /data
EXPOSE 8000
CMD ["ullage", "serve", "--bind", "0.0.0.0:8000"]
