package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
	"github.com/kbal/kbal/internal/lists"
)

// A broker that has hung or died stays listed as live for some seconds. So each call first sends a trivial request
// under a short deadline, and only a broker that answers it gets the real request, with a longer deadline.
const (
	// nextBrokerAfter is how long one broker has to answer before another is asked too.
	nextBrokerAfter = 500 * time.Millisecond
	contactDeadline = 12 * time.Second
	probeDeadline   = 4 * time.Second
	requestDeadline = 30 * time.Second
	// controllerDeadline is how long a broker may wait for the controller.
	controllerDeadline = 15 * time.Second
	// silentFor is how long snapshots skip a broker that has left a probe unanswered.
	silentFor     = 5 * time.Second
	brokersAtOnce = 64
)

var errNoAnswer = errors.New("no answer")

// router holds the connections, and remembers between calls which brokers answer.
type router struct {
	raw *kgo.Client
	adm *kadm.Client

	mu sync.Mutex
	// contact gets every request that any broker could serve. Using one broker keeps reads from going backwards.
	contact kmsg.Requestor
	liveIDs []int32
	// rotation is the index in liveIDs of the broker to ask first when there is no contact.
	rotation int
	// versions holds the highest version of each request that the cluster supports.
	versions map[kmsg.Key]int16
	// silentSince holds, by broker id, the time of the last probe that got no answer.
	silentSince map[int32]time.Time
}

// newSession finds a broker that answers, and learns from it which others are live.
func (r *router) newSession(ctx context.Context) (*session, error) {
	contact, metadata, err := firstAnswer(ctx, r.candidates())
	if err != nil {
		return nil, fmt.Errorf("no broker answers: %w", err)
	}
	s := &session{router: r, contact: contact, clusterID: orEmpty(metadata.ClusterID), controller: metadata.ControllerID}
	s.setLive(metadata.Brokers)
	r.mu.Lock()
	before := r.liveIDs
	r.contact, r.liveIDs, s.versions = contact, s.liveIDs(), r.versions
	r.mu.Unlock()
	if !slices.Equal(before, s.liveIDs()) {
		// franz-go learns the brokers' addresses only from requests that it routes itself, each to another broker.
		// If none of these is answered, the later probes report it.
		_, _, _ = firstAnswer(ctx, slices.Repeat([]kmsg.Requestor{r.raw}, len(s.live)+1))
	}
	if s.versions == nil {
		s.versions, err = readVersions(ctx, contact)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.versions = s.versions
	}
	return s, err
}

// candidates lists the brokers to ask: the contact, then those last seen live, then the bootstrap addresses.
func (r *router) candidates() (brokers []kmsg.Requestor) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.contact != nil {
		brokers = append(brokers, r.contact)
	}
	for i := range r.liveIDs {
		brokers = append(brokers, r.raw.Broker(int(r.liveIDs[(r.rotation+i)%len(r.liveIDs)])))
	}
	return append(brokers, lists.Map(r.raw.SeedBrokers(), func(seed *kgo.Broker) kmsg.Requestor { return seed })...)
}

// dropContact makes the next session start with another broker. One that is cut off from the controller still
// answers metadata requests, and would otherwise stay the contact.
func (r *router) dropContact() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.contact = nil
	r.rotation++
}

func (r *router) isSilent(id int32) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.silentSince[id]) < silentFor
}

// session is what one call knows of the cluster: a contact that has just answered, and what it said.
type session struct {
	router     *router
	contact    kmsg.Requestor
	clusterID  string
	controller int32
	// live holds the address of each live broker.
	live     map[int32]string
	versions map[kmsg.Key]int16
}

func (s *session) supports(key kmsg.Key, version int16) bool {
	highest, known := s.versions[key]
	return known && highest >= version
}

func (s *session) setLive(brokers []kmsg.MetadataResponseBroker) {
	s.live = map[int32]string{}
	for _, b := range brokers {
		s.live[b.NodeID] = net.JoinHostPort(b.Host, fmt.Sprint(b.Port))
	}
}

func (s *session) liveIDs() []int32 { return slices.Sorted(maps.Keys(s.live)) }

// reach returns a broker that has just answered, or an error that wraps [admin.ErrBrokerDown].
func (s *session) reach(ctx context.Context, id int32) (kmsg.Requestor, error) {
	address, live := s.live[id]
	if !live {
		return nil, admin.ErrBrokerDown
	}
	broker := s.router.raw.Broker(int(id))
	_, err := askVersions(ctx, broker, probeDeadline)
	if err == nil || ctx.Err() != nil {
		return broker, ctx.Err()
	}
	// The broker may have come back at another address.
	s.router.raw.ForceMetadataRefresh()
	if errors.Is(err, errNoAnswer) {
		s.router.mu.Lock()
		defer s.router.mu.Unlock()
		s.router.silentSince[id] = time.Now()
	}
	return nil, fmt.Errorf("%w or cannot be reached at %s: %w", admin.ErrBrokerDown, address, err)
}

// onBrokers calls do concurrently for each of the brokers that answers a probe, and returns the errors by broker.
func (s *session) onBrokers(ctx context.Context, ids []int32, do func(id int32) error) admin.Failures[int32] {
	errs := make([]error, len(ids))
	var group errgroup.Group
	group.SetLimit(brokersAtOnce)
	for i, id := range ids {
		group.Go(func() error {
			if _, errs[i] = s.reach(ctx, id); errs[i] == nil {
				errs[i] = do(id)
			}
			return nil
		})
	}
	_ = group.Wait()
	failures := admin.Failures[int32]{}
	for i, err := range errs {
		note(failures, ids[i], err)
	}
	return failures
}

// askController sends a request that only the controller can serve. In KRaft any broker forwards it. With ZooKeeper
// the contact may answer NOT_CONTROLLER, which code finds in the response, and the controller becomes the contact.
func askController[R kmsg.Response](
	ctx context.Context, s *session, kind writeKind, request kmsg.Request, code func(R) int16,
) (response R, err error) {
	if !s.supports(kmsg.Key(request.Key()), 0) {
		return response, kind.forbidden("its brokers do not offer the call")
	}
	response, err = ask[R](ctx, s.contact, request, controllerDeadline+probeDeadline)
	if err != nil || code(response) != kerr.NotController.Code {
		return response, err
	}
	controller, err := s.reach(ctx, s.controller)
	if err != nil {
		return response, fmt.Errorf("reach the controller: %w", err)
	}
	s.router.mu.Lock()
	s.contact, s.router.contact = controller, controller
	s.router.mu.Unlock()
	return ask[R](ctx, controller, request, controllerDeadline+probeDeadline)
}

// firstAnswer asks the candidates for the list of brokers, at intervals of nextBrokerAfter, until one answers.
func firstAnswer(ctx context.Context, candidates []kmsg.Requestor) (kmsg.Requestor, *kmsg.MetadataResponse, error) {
	type answer struct {
		from     kmsg.Requestor
		metadata *kmsg.MetadataResponse
		err      error
	}
	// The slower requests are not cancelled, since that would close connections which other calls share.
	answers, deadline := make(chan answer, len(candidates)), time.After(contactDeadline)
	var failure error
	for asked, failed := 0, 0; failed < len(candidates); {
		if asked < len(candidates) {
			broker := candidates[asked]
			asked++
			go func() {
				metadata, err := ask[*kmsg.MetadataResponse](ctx, broker, metadataRequest([]string{}), contactDeadline)
				if err == nil && len(metadata.Brokers) == 0 {
					err = errors.New("the broker is still starting")
				}
				answers <- answer{broker, metadata, err}
			}()
		}
		select {
		case a := <-answers:
			if a.err == nil {
				return a.from, a.metadata, nil
			}
			failure = cmp.Or(ctx.Err(), failure, a.err)
			failed++
		case <-time.After(nextBrokerAfter):
		case <-deadline:
			return nil, nil, cmp.Or(failure, errNoAnswer)
		}
	}
	return nil, nil, failure
}

func readVersions(ctx context.Context, broker kmsg.Requestor) (map[kmsg.Key]int16, error) {
	response, err := askVersions(ctx, broker, contactDeadline)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("ask for Kafka's version: %w", err)
	}
	versions := map[kmsg.Key]int16{}
	for _, api := range response.ApiKeys {
		versions[kmsg.Key(api.ApiKey)] = api.MaxVersion
	}
	if _, ok := versions[kmsg.ListPartitionReassignments]; !ok {
		return nil, fault.Refuse("this cluster has no calls for reassigning partitions, which came with Kafka 2.4").
			WithHint("plan from the output of kafka-topics --describe with kbal plan --from FILE, " +
				"and run the plan with the cluster's own tool")
	}
	return versions, nil
}

// askVersions is raw because kadm asks every broker and waits for the slowest.
func askVersions(ctx context.Context, broker kmsg.Requestor, limit time.Duration) (*kmsg.ApiVersionsResponse, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = clientName, "1"
	return ask[*kmsg.ApiVersionsResponse](ctx, broker, request, limit)
}

// ask sends a request to one broker. It sends it a second time after an error, since a connection may have been
// closed while it was idle.
func ask[R kmsg.Response](ctx context.Context, broker kmsg.Requestor, q kmsg.Request, limit time.Duration) (R, error) {
	return within(ctx, limit, func(ctx context.Context) (R, error) {
		response, err := broker.Request(ctx, q)
		if err != nil && ctx.Err() == nil {
			response, err = broker.Request(ctx, q)
		}
		typed, _ := response.(R)
		return typed, err
	})
}

// within returns the result of call, or an error that wraps errNoAnswer once the time limit has passed. It does not
// wait for call to notice, because franz-go ignores the context during its handshake with a broker.
func within[R any](ctx context.Context, limit time.Duration, call func(context.Context) (R, error)) (none R, _ error) {
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var result R
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call(bounded)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || bounded.Err() == nil {
			return result, err
		}
	case <-bounded.Done():
	}
	return none, cmp.Or(ctx.Err(), fmt.Errorf("%w within %v", errNoAnswer, limit))
}
