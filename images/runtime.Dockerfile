# /opt/bench: all that the harness needs, in a folder that can be copied into any image.
ARG BASE
FROM $BASE
COPY bench /opt/bench
RUN ["bash", "/opt/bench/assemble.sh"]
