FROM coordkit-test/zookeeper:3.8
COPY libzookeeper-java_*.deb /tmp/
# The package's own dependencies are already there, in versions that serve.
RUN dpkg-deb --extract /tmp/libzookeeper-java_*.deb /tmp/package && cp -a /tmp/package/usr/share/java/. /usr/share/java/ && rm -r /tmp/*
