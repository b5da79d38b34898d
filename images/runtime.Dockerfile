# The harness gets an environment of its own, so that the task's Python sees only pytest.
ARG BASE
FROM $BASE
COPY harness /opt/bench/lib/python3.11/site-packages
COPY tools /usr/local/lib/python3.11/dist-packages
RUN python3 -m venv --without-pip /opt/bench \
 && python3 -m compileall -q -j0 /opt/bench/lib /usr/local/lib/python3.11 \
 && printf '#!/bin/sh\nexec /usr/bin/python3 -P -m pytest "$@"\n' > /usr/local/bin/pytest \
 && chmod 755 /usr/local/bin/pytest \
 && rm /usr/lib/python3.11/EXTERNALLY-MANAGED \
 && useradd --uid 1000 --create-home --shell /bin/bash worker \
 && install -d -o worker -g worker /out /work /inputs
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8
