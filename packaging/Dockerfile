# From the top of the repository: docker build -f packaging/Dockerfile -t krait .
FROM debian:12-slim AS build
WORKDIR /src
COPY packaging/install-packages packaging/install.mk packaging/
RUN packaging/install-packages build
COPY Makefile ./
COPY bpf bpf
COPY include include
COPY user user
COPY vmlinux vmlinux
RUN make -j"$(nproc)" && strip build/krait

FROM debian:12-slim
RUN apt-get update \
	&& apt-get install -y --no-install-recommends ca-certificates \
		libbpf1 libcurl4 libdw1 libelf1 libglib2.0-0 libjansson4 liblzma5 libmicrohttpd12 libncursesw6 \
		libtinfo6 zlib1g \
	&& rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/krait /usr/local/bin/krait
COPY --from=build /usr/share/doc/libcapstone-dev/copyright /usr/share/doc/krait/copyright.capstone
ENTRYPOINT ["krait"]
CMD ["agent"]
