ARG BASE
FROM $BASE
COPY sandbox /opt/bench/lib/python3.11/site-packages/sandbox
RUN /opt/bench/bin/python -m compileall -q /opt/bench/lib/python3.11/site-packages/sandbox
USER 1000:1000
CMD ["/opt/bench/bin/python", "-I", "-m", "sandbox", "/"]
