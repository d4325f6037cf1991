# From the repository's root: docker build -f docs/deploy/Dockerfile -t sealmatch .
# PyCUDA ships as source, so the first stage needs the CUDA toolkit.
FROM nvidia/cuda:13.3.1-devel-ubuntu26.04 AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-dev python3-venv
COPY pyproject.toml setup.py README.md LICENSE /source/
COPY runtime /source/runtime
RUN python3 -m venv /opt/sealmatch && /opt/sealmatch/bin/pip install --no-cache-dir "/source[serve,tensorrt]"

FROM nvidia/cuda:13.3.1-runtime-ubuntu26.04
RUN apt-get update && apt-get install -y --no-install-recommends python3 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/sealmatch /opt/sealmatch
ENV PATH=/opt/sealmatch/bin:$PATH SEALMATCH_CACHE=/data/engines
# The image may run on another kind of CPU than the one that builds it.
RUN sealmatch warmup --device cpu --portable && useradd --system sealmatch && install -d -o sealmatch -m 700 /data
USER sealmatch
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["python", "-m", "runtime.serve", "--gallery", "/data/seals.db", "--host", "0.0.0.0"]
CMD ["--device", "tensorrt"]
