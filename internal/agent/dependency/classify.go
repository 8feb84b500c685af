package dependency

import (
	"net/http"
	"strconv"

	"github.com/breakwater-dev/breakwater/internal/classify"
	"github.com/breakwater-dev/breakwater/internal/outcome"
)

// classify judges as much of an answer as is known.
func (r *route) classify(kind Kind, response *Response) outcome.Result {
	switch {
	case kind == Connection:
		return outcome.Result{Outcome: outcome.Success}
	case kind == GRPC && response.Status == http.StatusOK && response.Trailers != nil:
		code, err := strconv.Atoi(response.Trailers.Get("grpc-status"))
		if err != nil {
			code = classify.GRPCUnknown
		}
		return r.sorting.GRPC(code, response.Trailers.Get)
	}
	return r.sorting.HTTP(response.Status, response.Fields.Get)
}

// isError reports whether the answer, as far as it is known, says that the request
// was not carried out. A healthy dependency gives such answers too.
func (r *Response) isError(kind Kind) bool {
	return r.Status >= http.StatusBadRequest || kind == GRPC && r.Trailers != nil && r.Trailers.Get("grpc-status") != "0"
}
