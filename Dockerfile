# syntax=docker/dockerfile:1

# Temporal's native module is built for glibc only, which rules out Alpine.
ARG NODE_IMAGE=node:24-bookworm-slim

# The versions that the tests use (src/sandbox/programs.ts), with the checksums of their releases.
FROM scratch AS archives-amd64
ADD --checksum=sha256:97dbeb971be4ac4b27e3839976d9564c0fb35c6f3b1da89dd1e292d236af4096 \
  https://get.helm.sh/helm-v4.2.0-linux-amd64.tar.gz /helm.tar.gz
ADD --checksum=sha256:029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d \
  https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/kustomize_v5.8.1_linux_amd64.tar.gz /kustomize.tar.gz

FROM scratch AS archives-arm64
ADD --checksum=sha256:1f8de130dfbd04de64978e7b852a7a547be1404956a366608276d2520b678670 \
  https://get.helm.sh/helm-v4.2.0-linux-arm64.tar.gz /helm.tar.gz
ADD --checksum=sha256:0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142 \
  https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v5.8.1/kustomize_v5.8.1_linux_arm64.tar.gz /kustomize.tar.gz

FROM archives-${TARGETARCH} AS archives

FROM ${NODE_IMAGE} AS programs
ARG TARGETARCH
WORKDIR /programs
COPY --from=archives / /archives/
RUN tar -xzf /archives/helm.tar.gz --no-same-owner --strip-components=1 "linux-${TARGETARCH}/helm" \
  && tar -xzf /archives/kustomize.tar.gz --no-same-owner kustomize

FROM ${NODE_IMAGE} AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY scripts/build.js scripts/trim-modules.js scripts/
COPY src src
RUN node scripts/build.js && node scripts/trim-modules.js --in-place

FROM ${NODE_IMAGE}
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*
COPY --from=programs /programs/ /usr/local/bin/
WORKDIR /app
COPY LICENSE package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/cli/main.js /usr/local/bin/fitout

ENV NODE_ENV=production
# This value is glibc's default. Unless the variable is set, glibc raises the threshold as the program runs, and each
# thread then keeps the memory that it has freed.
ENV MALLOC_TRIM_THRESHOLD_=131072
# The base image's user `node`, by number so that Kubernetes can verify runAsNonRoot.
USER 1000:1000
# Node does not reap the processes that a killed git leaves behind.
ENTRYPOINT ["tini", "--", "fitout"]
CMD ["run"]
