package coord

// A Notice reports a change in a Client's connection, for logs and metrics.
// Correctness never needs one: a Hold's context says all that matters.
type Notice struct {
	Kind NoticeKind
	// Detail is the store, or for RegistrationHealed the service and ID.
	Detail string
}

// NoticeKind says what happened.
type NoticeKind string

// The kinds of Notice.
const (
	Connected          NoticeKind = "connected"
	Disconnected       NoticeKind = "disconnected"
	SessionLost        NoticeKind = "session lost"
	RegistrationHealed NoticeKind = "registration healed"
)
