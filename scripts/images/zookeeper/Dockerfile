FROM coordkit-test/debian:bookworm
COPY zkServer.sh /usr/local/bin/
CMD ["zkServer.sh", "start-foreground"]
