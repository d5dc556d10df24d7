package faults

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"
)

// names answers every DNS query of this process, so that none leaves it.
var names = nameServer{addrs: map[string]netip.Addr{}, asked: map[string]bool{}}

type nameServer struct {
	mu    sync.Mutex
	addrs map[string]netip.Addr
	asked map[string]bool
}

func (s *nameServer) set(name, addr string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addrs[name] = netip.MustParseAddr(addr)
}

func (s *nameServer) wasAsked(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.asked[name]
}

func (s *nameServer) resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go s.serve(server) // it ends when the resolver closes its end
		return client, nil
	}}
}

// serve answers one query, framed as on TCP.
func (s *nameServer) serve(conn net.Conn) {
	defer conn.Close()
	var length uint16
	if binary.Read(conn, binary.BigEndian, &length) != nil {
		return
	}
	var message dnsmessage.Message
	query := make([]byte, length)
	if _, err := io.ReadFull(conn, query); err != nil || message.Unpack(query) != nil {
		return
	}
	s.answer(&message)
	if reply, err := message.Pack(); err == nil {
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...))
	}
}

func (s *nameServer) answer(message *dnsmessage.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	question := message.Questions[0]
	name := strings.TrimSuffix(question.Name.String(), ".")
	s.asked[name], message.Response, message.Authoritative = true, true, true
	if addr, known := s.addrs[name]; !known {
		message.RCode = dnsmessage.RCodeNameError
	} else if question.Type == dnsmessage.TypeA {
		header := dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET}
		message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}}}
	}
}
