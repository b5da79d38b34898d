# Used where the public base can be pulled. Elsewhere the same packages are put together on the host.
ARG BASE
FROM $BASE
ARG PACKAGES
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends $PACKAGES \
 && rm -rf /var/lib/apt/lists/*
