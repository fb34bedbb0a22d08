# Stand-ins for public images. images.js puts each stage's files into its build context.

# For node:24-bookworm-slim.
FROM scratch AS base
ADD debian.tar /
ADD nodejs.tar /opt/nodejs/
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# conda-forge's OpenSSL looks for its configuration where it was installed, outside the image.
ENV OPENSSL_CONF=/opt/nodejs/ssl/openssl.cnf
RUN ln -s /opt/nodejs/bin/node /opt/nodejs/bin/npm /usr/local/bin/ && useradd --uid 1000 --create-home node

FROM scratch AS busybox
COPY busybox /bin/
ENV PATH=/usr/local/bin:/bin
RUN ["/bin/busybox", "sh", "-c", "/bin/busybox --install -s /bin && mkdir -p -m 1777 /tmp"]

# For registry.k8s.io/pause.
FROM busybox AS pause
ENTRYPOINT ["sleep", "2147483647"]

# For temporalio/temporal.
FROM busybox AS temporal
# The program needs no library, but it does name a loader.
COPY loader /lib64/ld-linux-x86-64.so.2
COPY temporal /usr/local/bin/
ENTRYPOINT ["temporal"]
