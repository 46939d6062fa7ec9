package lab

import (
	"fmt"
	"io"
	"net/http"
)

// Fetch returns the status code of a GET, a space and the body.
func Fetch(t T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}
