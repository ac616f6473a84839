package server

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	v1 "github.com/berth/berth/api/berth/v1/berthv1connect"
	"github.com/berth/berth/api/yarn/yarnpbconnect"
	"github.com/berth/berth/internal/api/berth/agent/v1/agentv1connect"
	"github.com/berth/berth/internal/input/refusal"
	"github.com/berth/berth/internal/input/spelling"
	"github.com/berth/berth/internal/server/auth"
	"github.com/berth/berth/internal/server/uploads"
	"github.com/berth/berth/internal/server/web"
)

// anyone, as a route's role, means that it needs no token.
const anyone auth.Role = "anyone"

const (
	metricsRoute = "/metrics"
	yarnRoutes   = "/ws/"
)

type route struct {
	least auth.Role
	// long marks streams and long waits, which end with their token and with the server.
	long bool
	// bulk marks long calls that carry users' bytes without bound. Each is bounded message by
	// message, and a follower passes it on over a connection of its own.
	bulk bool
}

// routes is the whole of who may call what. A path that is not here reaches no handler.
var routes = map[string]route{
	"/healthz":                     {least: anyone},
	"/readyz":                      {least: anyone},
	"/grpc.health.v1.Health/Check": {least: anyone},

	// The console's page holds no data, and a session needs a ticket.
	"/":          {least: anyone},
	sessionRoute: {least: anyone},

	metricsRoute:   {least: auth.Viewer},
	discoveryRoute: {least: auth.Viewer},
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      {least: auth.Viewer, long: true},
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": {least: auth.Viewer, long: true},

	v1.BerthServiceGetInfoProcedure:        {least: auth.Viewer},
	v1.BerthServiceGetJobProcedure:         {least: auth.Viewer},
	v1.BerthServiceGetEndpointsProcedure:   {least: auth.Viewer},
	v1.BerthServiceListJobsProcedure:       {least: auth.Viewer},
	v1.BerthServiceCountJobsProcedure:      {least: auth.Viewer},
	v1.BerthServiceDescribeJobProcedure:    {least: auth.Viewer},
	v1.BerthServiceGetInstanceProcedure:    {least: auth.Viewer},
	v1.BerthServiceListInstancesProcedure:  {least: auth.Viewer},
	v1.BerthServiceGetNodeProcedure:        {least: auth.Viewer},
	v1.BerthServiceListNodesProcedure:      {least: auth.Viewer},
	v1.BerthServiceFindNodesProcedure:      {least: auth.Viewer},
	v1.BerthServiceCreateTicketProcedure:   {least: auth.Viewer},
	v1.BerthServiceListAttributesProcedure: {least: auth.Viewer},
	v1.BerthServiceListEventsProcedure:     {least: auth.Viewer},
	v1.BerthServiceListOwnersProcedure:     {least: auth.Viewer},
	v1.BerthServiceListTeamsProcedure:      {least: auth.Viewer},
	v1.BerthServiceGetUsageProcedure:       {least: auth.Viewer},
	v1.BerthServiceGetSnapshotProcedure:    {least: auth.Viewer},
	v1.BerthServicePlanProcedure:           {least: auth.Viewer},
	v1.BerthServiceExplainProcedure:        {least: auth.Viewer},
	v1.BerthServiceGetQueueProcedure:       {least: auth.Viewer},
	v1.BerthServiceGetScheduleProcedure:    {least: auth.Viewer},
	v1.BerthServiceListDevicesProcedure:    {least: auth.Viewer},
	v1.BerthServiceListOutagesProcedure:    {least: auth.Viewer},
	v1.BerthServiceWaitProcedure:           {least: auth.Viewer, long: true},
	v1.BerthServiceWatchEndpointsProcedure: {least: auth.Viewer, long: true},
	v1.BerthServiceWatchProcedure:          {least: auth.Viewer, long: true},
	v1.BerthServiceWatchFleetProcedure:     {least: auth.Viewer, long: true},
	v1.BerthServiceFollowEventsProcedure:   {least: auth.Viewer, long: true},

	// These also check whose job it is.
	v1.BerthServiceSubmitProcedure:        {least: auth.User},
	v1.BerthServiceStopProcedure:          {least: auth.User},
	v1.BerthServiceRollbackProcedure:      {least: auth.User},
	v1.BerthServiceScaleProcedure:         {least: auth.User},
	v1.BerthServiceRetryProcedure:         {least: auth.User},
	v1.BerthServiceSetMaxRunningProcedure: {least: auth.User},
	v1.BerthServiceRenewProcedure:         {least: auth.User},
	v1.BerthServiceSetPriorityProcedure:   {least: auth.User},
	v1.BerthServiceRebalanceProcedure:     {least: auth.User},
	v1.BerthServiceLogsProcedure:          {least: auth.User, long: true},
	v1.BerthServiceUploadProcedure:        {least: auth.User, long: true, bulk: true},
	v1.BerthServiceTunnelProcedure:        {least: auth.User, long: true, bulk: true},

	v1.BerthServiceResumeProcedure:           {least: auth.Admin},
	v1.BerthServiceAddNodesProcedure:         {least: auth.Admin},
	v1.BerthServiceRemoveNodesProcedure:      {least: auth.Admin},
	v1.BerthServiceCordonProcedure:           {least: auth.Admin},
	v1.BerthServiceUncordonProcedure:         {least: auth.Admin},
	v1.BerthServiceDrainProcedure:            {least: auth.Admin},
	v1.BerthServiceChangeAttributesProcedure: {least: auth.Admin},
	v1.BerthServiceRetypeProcedure:           {least: auth.Admin},
	v1.BerthServiceSetOwnerProcedure:         {least: auth.Admin},
	v1.BerthServiceSetTeamProcedure:          {least: auth.Admin},
	v1.BerthServiceCreateTokenProcedure:      {least: auth.Admin},
	v1.BerthServiceListTokensProcedure:       {least: auth.Admin},
	v1.BerthServiceRevokeTokenProcedure:      {least: auth.Admin},
	v1.BerthServiceRotateAuthorityProcedure:  {least: auth.Admin},
	v1.BerthServiceBackupProcedure:           {least: auth.Admin, long: true},

	yarnpbconnect.ResourceManagerAdministrationProtocolServiceMapAttributesToNodesProcedure: {least: auth.Admin},

	// These also check which node the token speaks for.
	agentv1connect.AgentServiceEnrollProcedure:       {least: auth.Node},
	agentv1connect.AgentServiceAttachProcedure:       {least: auth.Node, long: true},
	agentv1connect.AgentServiceCheckUploadsProcedure: {least: auth.Node},
	agentv1connect.AgentServiceFetchUploadProcedure:  {least: auth.Node, long: true, bulk: true},
	agentv1connect.AgentServiceTunnelProcedure:       {least: auth.Node, long: true, bulk: true},
}

func routeOf(r *http.Request) (route, error) {
	if found, ok := routes[r.URL.Path]; ok {
		return found, nil
	}
	// The mirror takes the servers' own secret in place of a token.
	if strings.HasPrefix(r.URL.Path, web.Prefix) || strings.HasPrefix(r.URL.Path, uploads.Route) {
		return route{least: anyone}, nil
	}
	// YARN's routes go by method: those that read take nothing but GET and HEAD.
	if strings.HasPrefix(r.URL.Path, yarnRoutes) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			return route{least: auth.Viewer}, nil
		}
		return route{least: auth.Admin}, nil
	}
	hint := spelling.Hint(r.URL.Path, slices.Collect(maps.Keys(routes))...)
	if hint == "" {
		hint = "; Berth's calls are POSTs such as " + v1.BerthServiceListNodesProcedure
	}
	return route{}, refusal.New(refusal.NotFound, "there is no route %.200q%s", r.URL.Path, hint)
}

// admit refuses a caller who lacks the role. An admin has every role, and a user a viewer's too.
func admit(who auth.Identity, least auth.Role) error {
	if who.Role == least || who.Role == auth.Admin || who.Role == auth.User && least == auth.Viewer {
		return nil
	}
	return refusal.New(refusal.Denied, "this needs the role %s, and the token of %s has the role %s; ask an admin for another token", least, who.Name, who.Role)
}
