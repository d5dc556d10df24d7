package coordtest

import (
	"slices"
	"strings"
)

// A Promise is one of those that hold on every backend.
type Promise string

// The promises, in the order of docs/promises.md.
const (
	Deadline            Promise = "Deadline"
	NoLitter            Promise = "NoLitter"
	OneHolder           Promise = "OneHolder"
	ToldFirst           Promise = "ToldFirst"
	Fenced              Promise = "Fenced"
	WatchesConverge     Promise = "WatchesConverge"
	VersionsNeverReused Promise = "VersionsNeverReused"
	WriteHappensOnce    Promise = "WriteHappensOnce"
	NoItemLost          Promise = "NoItemLost"
	RegistrationsHeal   Promise = "RegistrationsHeal"
	IDs                 Promise = "IDs"
	Close               Promise = "Close"
	Names               Promise = "Names"
	// Basics stands for what an interface's own documentation says.
	Basics Promise = "Basics"
)

// A Case is one check of the suite. Get them from [Cases].
type Case struct {
	// Subject is the interface under test, such as "Queue" or "UnfairLock".
	Subject string
	Promise Promise
	// Claim says in a few words what must be true.
	Claim string
	// Faults and CountsNodes say that the case needs [Target.OpenFaulty] and
	// [Target.Nodes].
	Faults, CountsNodes bool

	run func(*trial)
}

// String is the name of the case's subtest: Subject/Promise/Claim.
func (c Case) String() string {
	return c.Subject + "/" + string(c.Promise) + "/" + strings.ReplaceAll(c.Claim, " ", "_")
}

// Cases returns the whole suite.
func Cases() []Case {
	return slices.Concat(
		lockCases(), electionCases(), rwLockCases(), semaphoreCases(), locksCases(), turnCases(),
		queueCases(), configCases(), registryCases(), idCases(), adminCases(), spaceCases(), clientCases(),
		patternCases(),
	)
}

func plain(promise Promise, claim string, run func(*trial)) Case {
	return Case{Promise: promise, Claim: claim, run: run}
}

func withFaults(promise Promise, claim string, run func(*trial)) Case {
	return Case{Promise: promise, Claim: claim, Faults: true, run: run}
}

func withNodes(promise Promise, claim string, run func(*trial)) Case {
	return Case{Promise: promise, Claim: claim, CountsNodes: true, run: run}
}

func about(subject string, cases ...Case) []Case {
	for i := range cases {
		cases[i].Subject = subject
	}
	return cases
}
