package wire

// The domain and the reasons of the google.rpc.ErrorInfo among an error's details.
const (
	ErrorDomain        = "berth"
	ReasonStalePreview = "STALE_PREVIEW"
	ReasonBadSelector  = "BAD_SELECTOR"
)
