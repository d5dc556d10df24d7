FROM coordkit-test/debian:bookworm
RUN ln -s /usr/bin/etcd /usr/local/bin/etcd
CMD ["/usr/local/bin/etcd"]
