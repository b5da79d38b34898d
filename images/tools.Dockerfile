# What a task finds in the default image, beyond Debian's packages.
ARG BASE
FROM $BASE
COPY tools /usr/local/lib/python3.11/dist-packages
RUN python3 -m compileall -q -j0 /usr/local/lib/python3.11 \
 && printf '#!/bin/sh\nexec /usr/bin/python3 -P -m pytest "$@"\n' > /usr/local/bin/pytest \
 && chmod 755 /usr/local/bin/pytest \
 && rm /usr/lib/python3.11/EXTERNALLY-MANAGED \
 && useradd --uid 1000 --create-home --shell /bin/bash worker
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
