# The pipeline (make run, make repro) and the MLflow UI (make ui), as a user without privileges.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends make \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 verode \
    && install --directory --owner verode --group verode /project

USER 1000
WORKDIR /project
COPY --chown=1000:1000 . .

# Give PyTorch's index of CPU builds here to leave out several GB of CUDA.
ARG PIP_EXTRA_INDEX_URL=""
ENV PIP_NO_CACHE_DIR=1
# The image holds no git history. The directories exist so that volumes mounted on them belong to the user.
RUN make install EXTRAS=pipeline,cluster,odeformer \
    && .venv/bin/dvc config --local core.no_scm true \
    && mkdir --parents mlruns outputs results

EXPOSE 5000
CMD ["make", "run"]
