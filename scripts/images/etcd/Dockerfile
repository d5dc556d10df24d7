FROM scratch
COPY etcd /usr/local/bin/etcd
CMD ["/usr/local/bin/etcd"]
