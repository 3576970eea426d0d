package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"strings"

	"github.com/pgweave/pgweave/e2e/testserver"
)

// trino is one version of the peer. It has the catalogs docs_LINK and rel_LINK for each link.
type trino struct{ version, url string }

func (b *bench) startTrinos() ([]*trino, error) {
	links, err := b.links()
	if err != nil {
		return nil, err
	}
	catalogs := map[string]string{}
	for name, l := range links {
		catalogs["docs_"+string(name)] = "connector.name=mongodb\nmongodb.connection-url=" + l.mongoURL("")
		catalogs["rel_"+string(name)] = fmt.Sprintf(
			"connector.name=postgresql\nconnection-url=jdbc:postgresql://%s/postgres\nconnection-user=postgres\nconnection-password=%s", l.postgres, l.password)
	}
	if b.parts.selects("load") {
		address, err := loadMySQL()
		if err != nil {
			return nil, err
		}
		password, _ := address.User.Password()
		catalogs["my"] = fmt.Sprintf("connector.name=mysql\nconnection-url=jdbc:mysql://%s\nconnection-user=root\nconnection-password=%s", address.Host, password)
	}
	var all []*trino
	for _, version := range b.trinos {
		log.Printf("starting Trino %s", version)
		server, err := testserver.StartTrino(version, catalogs)
		if err != nil {
			return nil, err
		}
		t := &trino{version, server.URL}
		all = append(all, t)
		if err := server.Await(func(ctx context.Context) error {
			_, err := t.query(ctx, "SELECT count(*) FROM rel_loopback.information_schema.schemata")
			return err
		}); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// qualify turns the schemas docs and rel into Trino's names for them.
func (s *site) qualify(sql string) string {
	suffix := "_" + string(s.linkName) + "." + s.set.name() + "."
	return strings.NewReplacer("docs.", "docs"+suffix, "rel.", "rel"+suffix).Replace(sql)
}

// Unpacking would take the processor from the server, and a loopback has bandwidth to spare.
var plainClient = &http.Client{Transport: &http.Transport{DisableCompression: true}}

type trinoPage struct {
	NextURI string
	Data    json.RawMessage
	Error   *struct{ Message string }
}

// query fetches a whole result. Its rows are decoded later, outside the timing.
func (t *trino) query(ctx context.Context, sql string) (answer, error) {
	var pages []json.RawMessage
	page, err := t.request(ctx, http.MethodPost, t.url+"/v1/statement", sql)
	for ; err == nil; page, err = t.request(ctx, http.MethodGet, page.NextURI, "") {
		if page.Data != nil {
			pages = append(pages, page.Data)
		}
		if page.NextURI == "" {
			return func() ([][]string, error) { return decodePages(pages) }, nil
		}
		if ctx.Err() != nil {
			_, _ = t.request(ctx, http.MethodDelete, page.NextURI, "") // cancels the query
			return nil, ctx.Err()
		}
	}
	return nil, err
}

// request outlasts ctx, so that the caller always has the address that cancels. Trino answers within a second.
func (t *trino) request(ctx context.Context, method, url, body string) (page trinoPage, err error) {
	request, err := http.NewRequestWithContext(context.WithoutCancel(ctx), method, url, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	request.Header.Set("X-Trino-User", "bench")
	request.Header.Set("X-Trino-Time-Zone", "UTC")
	response, err := plainClient.Do(request)
	if err != nil {
		return page, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return page, fmt.Errorf("%s: %w", response.Status, err)
	}
	if page.Error != nil {
		return page, errors.New(page.Error.Message)
	}
	return page, nil
}

func decodePages(pages []json.RawMessage) (rows [][]string, err error) {
	for _, page := range pages {
		var values [][]any
		decoder := json.NewDecoder(bytes.NewReader(page))
		decoder.UseNumber()
		if err := decoder.Decode(&values); err != nil {
			return nil, err
		}
		for _, row := range values {
			cells := make([]string, len(row))
			for i, value := range row {
				if cells[i] = fmt.Sprint(value); value == nil {
					cells[i] = null
				}
			}
			rows = append(rows, cells)
		}
	}
	return rows, nil
}
