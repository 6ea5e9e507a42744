// Calls one method with the client that Grafana's data source is built on:
// querier URL TOKEN proto|json METHOD REQUEST. The request and the printed answer are JSON.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"

	"connectrpc.com/connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/push/v1/pushv1connect"
	"github.com/grafana/pyroscope/api/gen/proto/go/querier/v1/querierv1connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

func call[In, Out any](method func(context.Context, *connect.Request[In]) (*connect.Response[Out], error)) {
	request := connect.NewRequest(new(In))
	if err := protojson.Unmarshal([]byte(os.Args[5]), any(request.Msg).(proto.Message)); err != nil {
		log.Fatal(err)
	}
	request.Header().Set("Authorization", "Bearer "+os.Args[2])
	request.Header().Set("Accept", "*/*; allow-utf8-labelnames=true")
	response, err := method(context.Background(), request)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(protojson.Format(any(response.Msg).(proto.Message)))
}

func main() {
	log.SetFlags(0)
	var options []connect.ClientOption
	if os.Args[3] == "json" {
		options = append(options, connect.WithProtoJSON(), connect.WithSendGzip())
	}
	client := querierv1connect.NewQuerierServiceClient(http.DefaultClient, os.Args[1], options...)
	switch os.Args[4] {
	case "ProfileTypes":
		call(client.ProfileTypes)
	case "LabelNames":
		call(client.LabelNames)
	case "LabelValues":
		call(client.LabelValues)
	case "SelectMergeStacktraces":
		call(client.SelectMergeStacktraces)
	case "SelectMergeSpanProfile":
		call(client.SelectMergeSpanProfile)
	case "SelectSeries":
		call(client.SelectSeries)
	case "Push":
		call(pushv1connect.NewPusherServiceClient(http.DefaultClient, os.Args[1], options...).Push)
	default:
		log.Fatal("unknown method")
	}
}
