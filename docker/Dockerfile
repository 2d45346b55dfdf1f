# One image runs the API, the worker, the job runner and the migration. Targets: cpu (the default) and gpu.

FROM python:3.15-slim-trixie AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/source/constraints.txt
ENV PATH=/opt/peerscope/bin:$PATH
RUN python -m venv /opt/peerscope
WORKDIR /source
COPY constraints.txt ./

FROM base AS cpu-packages
RUN pip install torch --index-url https://download.pytorch.org/whl/cpu --no-deps
COPY . .
RUN pip install .

FROM base AS gpu-packages
COPY . .
# torch and faiss-gpu-cuvs are both built for CUDA 13. Both FAISS distributions install the same package, so both are
# removed and only the GPU one is reinstalled.
RUN pip install ".[gpu]" \
    && pip uninstall --yes faiss-cpu faiss-gpu-cuvs \
    && pip install --no-deps faiss-gpu-cuvs \
    && python -c "import faiss, torch; assert faiss.StandardGpuResources and torch.version.cuda.startswith('13.')"

FROM python:3.15-slim-trixie AS runtime
RUN useradd --uid 10001 --create-home peerscope \
    && install -d -o peerscope -g peerscope /data
ENV PATH=/opt/peerscope/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    PEERSCOPE_HOME=/data \
    HF_HOME=/data/cache/models \
    NUMBA_CACHE_DIR=/data/cache/numba
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8000/healthz', trust_env=False).raise_for_status()"]
ENTRYPOINT ["peerscope"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]

FROM runtime AS gpu
COPY --from=gpu-packages /opt/peerscope /opt/peerscope

FROM runtime AS cpu
COPY --from=cpu-packages /opt/peerscope /opt/peerscope
