package main

// UDP, copying between sockets, TLS, and HTTP beyond small requests.

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const mib = 1 << 20

func init() {
	workloads["net_udp"] = udpEcho
	workloads["net_copy"] = relay
	workloads["tls_echo_100"] = func() result { return tlsEcho(100, 1, 800, 64) }
	workloads["tls_echo_16k"] = func() result { return tlsEcho(16, 1, 1500, 16<<10) }
	workloads["tls_connect"] = func() result { return tlsEcho(8, 125, 1, 64) }
	workloads["http_pipeline_16"] = pipelined
	workloads["http_get"] = func() result { return transfer(16, 2000, 0, 13) }
	workloads["http_download_1m"] = func() result { return transfer(4, 400, 0, mib) }
	workloads["http_upload_1m"] = func() result { return transfer(4, 400, mib, 0) }
}

func udpEcho() result {
	const clients, trips = 16, 8000
	server := must(net.ListenPacket("udp", "127.0.0.1:0"))
	go func() {
		buffer := make([]byte, 2048)
		for {
			n, from, err := server.ReadFrom(buffer)
			must(server.WriteTo(buffer[:must(n, err)], from))
		}
	}()
	return perOp(clients*trips, func() int64 {
		var received atomic.Int64
		each(clients, func(int) {
			conn := must(net.Dial("udp", server.LocalAddr().String()))
			message := make([]byte, 64)
			for range trips {
				must(conn.Write(message))
				received.Add(int64(must(conn.Read(message))))
			}
		})
		return received.Load()
	})
}

// relay streams through a proxy that copies one socket to another; an operation is 1 MiB.
func relay() result {
	const n = 2000
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	source, in := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	out, drain := must(net.Dial("tcp", listener.Addr().String())), must(listener.Accept())
	return perOp(n, func() (received int64) {
		go func() {
			block := make([]byte, mib)
			for range n {
				must(source.Write(block))
			}
			source.Close()
		}()
		go func() {
			must(io.Copy(out, in))
			out.Close()
		}()
		return discard(drain, make([]byte, 64<<10))
	})
}

// discard reads to the end, and returns how much came.
func discard(from io.Reader, buffer []byte) (total int64) {
	for {
		n, err := from.Read(buffer)
		total += int64(n)
		if err == io.EOF {
			return
		}
		must(n, err)
	}
}

// tlsEcho is echo over TLS 1.3, with a verified P-256 certificate, X25519 and no resumption.
func tlsEcho(clients, dials, trips, size int) result {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"localhost"}}
	der := must(x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key))
	config := &tls.Config{
		Certificates:     []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:          x509.NewCertPool(),
		ServerName:       "localhost",
		CurvePreferences: []tls.CurveID{tls.X25519},
	}
	config.RootCAs.AddCert(must(x509.ParseCertificate(der)))

	listener := must(tls.Listen("tcp", "127.0.0.1:0", config))
	go serveEcho(listener)
	return perOp(clients*dials*trips, func() int64 {
		var received atomic.Int64
		each(clients, func(int) {
			message := make([]byte, size)
			for range dials {
				conn := must(tls.Dial("tcp", listener.Addr().String(), config))
				for range trips {
					must(conn.Write(message))
					received.Add(int64(must(io.ReadFull(conn, message))))
				}
				conn.Close()
			}
		})
		return received.Load()
	})
}

// pipelined sends 16 requests at a time on each connection. Each reply ends in its only '!'.
func pipelined() result {
	const clients, batches, depth = 16, 400, 16
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go http.Serve(listener, hello())
	batch := strings.Repeat("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", depth)
	return perOp(clients*batches*depth, func() int64 {
		var answered atomic.Int64
		each(clients, func(int) {
			conn := must(net.Dial("tcp", listener.Addr().String()))
			buffer := make([]byte, 16<<10)
			for range batches {
				must(io.WriteString(conn, batch))
				replies := 0
				for replies < depth {
					replies += bytes.Count(buffer[:must(conn.Read(buffer))], []byte("!"))
				}
				answered.Add(int64(replies))
			}
		})
		return answered.Load()
	})
}

// transfer runs the HTTP client against the server, with bodies of the given sizes each way.
func transfer(clients, requests, up, down int) result {
	upload, download := make([]byte, up), make([]byte, down)
	var received atomic.Int64
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up > 0 {
			received.Add(discard(r.Body, make([]byte, 64<<10)))
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		w.Header().Set("Content-Length", strconv.Itoa(down))
		w.Write(download)
	}))
	url := "http://" + listener.Addr().String() + "/"
	// By default Go keeps only two idle connections to a host, and would dial for most requests.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	return perOp(clients*requests, func() int64 {
		each(clients, func(int) {
			buffer := make([]byte, 64<<10)
			for range requests {
				var response *http.Response
				if up > 0 {
					response = must(client.Post(url, "application/octet-stream", bytes.NewReader(upload)))
				} else {
					response = must(client.Get(url))
				}
				received.Add(discard(response.Body, buffer))
				response.Body.Close()
			}
		})
		return received.Load()
	})
}
