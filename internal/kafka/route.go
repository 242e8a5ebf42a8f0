package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kbal/kbal/internal/admin"
	"github.com/kbal/kbal/internal/fault"
)

// A broker that has hung or died stays listed as live for some seconds. So each
// call first asks a trivial question under a short deadline, and only a broker
// that answers it gets the real request and the time that one may need.
const (
	// nextBrokerAfter is how long one broker has to answer before another is asked too.
	nextBrokerAfter = 500 * time.Millisecond
	surveyDeadline  = 12 * time.Second
	probeDeadline   = 4 * time.Second
	requestDeadline = 30 * time.Second
	// controllerDeadline is how long a broker may wait for the controller.
	controllerDeadline = 15 * time.Second
	// silentFor is how long snapshots pass over a broker that has left a probe unanswered.
	silentFor     = 5 * time.Second
	brokersAtOnce = 64
)

var errNoAnswer = errors.New("no answer")

// route is what a client remembers of who answers.
type route struct {
	mu sync.Mutex
	// contact gets every request that any broker could take. Staying with one keeps reads from going backwards.
	contact kmsg.Requestor
	live    []int32
	// turn says which of the live brokers is asked first when there is no contact.
	turn     int
	silent   map[int32]time.Time
	versions map[kmsg.Key]int16
}

// survey is the cluster as its contact has just described it.
type survey struct {
	client     *Client
	contact    kmsg.Requestor
	clusterID  string
	controller int32
	live       map[int32]kmsg.MetadataResponseBroker
	versions   map[kmsg.Key]int16
}

func (s *survey) supports(key kmsg.Key, version int16) bool {
	highest, known := s.versions[key]
	return known && highest >= version
}

// survey finds a broker that answers and learns from it which others are live.
func (c *Client) survey(ctx context.Context) (*survey, error) {
	contact, metadata, err := firstAnswer(ctx, c.candidates())
	if err != nil {
		return nil, fmt.Errorf("no broker answers: %w", err)
	}
	s := &survey{client: c, contact: contact, controller: metadata.ControllerID, live: map[int32]kmsg.MetadataResponseBroker{}}
	if metadata.ClusterID != nil {
		s.clusterID = *metadata.ClusterID
	}
	for _, b := range metadata.Brokers {
		s.live[b.NodeID] = b
	}
	c.route.mu.Lock()
	before := c.route.live
	c.route.contact, c.route.live, s.versions = contact, s.liveIDs(), c.route.versions
	c.route.mu.Unlock()
	if !slices.Equal(before, s.liveIDs()) {
		// franz-go learns addresses only from brokers of its own choice, a new one each time. If none answers, the probes will tell.
		_, _, _ = firstAnswer(ctx, slices.Repeat([]kmsg.Requestor{c.raw}, len(s.live)+1))
	}
	if s.versions == nil {
		return s, s.learnVersions(ctx)
	}
	return s, nil
}

func (s *survey) liveIDs() []int32 { return slices.Sorted(maps.Keys(s.live)) }

func (s *survey) learnVersions(ctx context.Context) error {
	response, err := ask[*kmsg.ApiVersionsResponse](ctx, s.contact, versionsRequest(), surveyDeadline)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("ask for Kafka's version: %w", err)
	}
	s.versions = map[kmsg.Key]int16{}
	for _, api := range response.ApiKeys {
		s.versions[kmsg.Key(api.ApiKey)] = api.MaxVersion
	}
	if !s.supports(kmsg.ListPartitionReassignments, 0) {
		return fault.Refuse("this cluster has no calls for reassigning partitions, which came with Kafka 2.4").
			WithHint("plan from the output of kafka-topics --describe with kbal plan --from FILE, and run the plan with the cluster's own tool")
	}
	s.client.route.mu.Lock()
	defer s.client.route.mu.Unlock()
	s.client.route.versions = s.versions
	return nil
}

func versionsRequest() *kmsg.ApiVersionsRequest {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "kbal", "1"
	return request
}

// candidates lists the brokers to ask: the contact, then those last seen live, then the bootstrap addresses.
func (c *Client) candidates() []kmsg.Requestor {
	c.route.mu.Lock()
	defer c.route.mu.Unlock()
	var brokers []kmsg.Requestor
	if c.route.contact != nil {
		brokers = append(brokers, c.route.contact)
	}
	for i := range c.route.live {
		brokers = append(brokers, c.raw.Broker(int(c.route.live[(c.route.turn+i)%len(c.route.live)])))
	}
	for _, seed := range c.raw.SeedBrokers() {
		brokers = append(brokers, seed)
	}
	return brokers
}

// firstAnswer asks one candidate after another for the list of brokers, without waiting long for any.
func firstAnswer(ctx context.Context, candidates []kmsg.Requestor) (kmsg.Requestor, *kmsg.MetadataResponse, error) {
	type answer struct {
		from     kmsg.Requestor
		metadata *kmsg.MetadataResponse
		err      error
	}
	// The slower brokers' answers are not cut off, since that would close connections which other calls share.
	answers, deadline := make(chan answer, len(candidates)), time.After(surveyDeadline)
	var failure error
	for asked, failed := 0, 0; failed < len(candidates); {
		if asked < len(candidates) {
			broker := candidates[asked]
			asked++
			go func() {
				metadata, err := ask[*kmsg.MetadataResponse](ctx, broker, metadataRequest([]string{}), surveyDeadline)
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

// ask sends a request to one broker. It sends it again if the connection turns out to have been closed.
func ask[R kmsg.Response](parent context.Context, broker kmsg.Requestor, request kmsg.Request, deadline time.Duration) (R, error) {
	ctx, cancel := context.WithTimeout(parent, deadline)
	defer cancel()
	var response kmsg.Response
	// franz-go does not watch the context while it greets a broker, so the wait happens here.
	done := make(chan error, 1)
	go func() {
		var err error
		if response, err = broker.Request(ctx, request); err != nil && ctx.Err() == nil {
			response, err = broker.Request(ctx, request)
		}
		done <- err
	}()
	var err error
	select {
	case err = <-done:
		if err == nil {
			return response.(R), nil
		}
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		err = cmp.Or(parent.Err(), fmt.Errorf("%w within %v", errNoAnswer, deadline))
	}
	var none R
	return none, err
}

// askController sends a request that only the controller can serve. In KRaft any
// broker forwards it. With ZooKeeper the contact may refuse, and the controller takes its place.
func askController[R kmsg.Response](ctx context.Context, s *survey, request kmsg.Request, code func(R) int16) (R, error) {
	response, err := ask[R](ctx, s.contact, request, controllerDeadline+probeDeadline)
	if err != nil || code(response) != kerr.NotController.Code {
		return response, err
	}
	controller, err := s.reach(ctx, s.controller)
	if err != nil {
		return response, fmt.Errorf("reach the controller: %w", err)
	}
	s.contact = controller
	s.client.route.mu.Lock()
	s.client.route.contact = controller
	s.client.route.mu.Unlock()
	return ask[R](ctx, controller, request, controllerDeadline+probeDeadline)
}

// reach returns a broker that has just answered, or an error that wraps [admin.ErrBrokerDown].
func (s *survey) reach(ctx context.Context, id int32) (kmsg.Requestor, error) {
	listed, live := s.live[id]
	if !live {
		return nil, admin.ErrBrokerDown
	}
	broker := s.client.raw.Broker(int(id))
	_, err := ask[*kmsg.ApiVersionsResponse](ctx, broker, versionsRequest(), probeDeadline)
	if err == nil || ctx.Err() != nil {
		return broker, ctx.Err()
	}
	// The broker may have come back at another address.
	s.client.raw.ForceMetadataRefresh()
	if errors.Is(err, errNoAnswer) {
		s.client.route.markSilent(id)
	}
	return nil, fmt.Errorf("%w or cannot be reached at %s: %w", admin.ErrBrokerDown, net.JoinHostPort(listed.Host, strconv.Itoa(int(listed.Port))), err)
}

// dropContact passes the turn on. A broker that is cut off from the controller would go on answering surveys.
func (r *route) dropContact() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.contact = nil
	r.turn++
}

func (r *route) markSilent(id int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.silent == nil {
		r.silent = map[int32]time.Time{}
	}
	r.silent[id] = time.Now()
}

func (r *route) isSilent(id int32) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.silent[id]) < silentFor
}

// onBrokers reaches the brokers side by side, calls do for each, and returns the errors by broker.
func (s *survey) onBrokers(ctx context.Context, ids []int32, do func(id int32, broker kmsg.Requestor) error) admin.Failures[int32] {
	errs := make([]error, len(ids))
	slots := make(chan struct{}, brokersAtOnce)
	var group sync.WaitGroup
	for i, id := range ids {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			var broker kmsg.Requestor
			if broker, errs[i] = s.reach(ctx, id); errs[i] == nil {
				errs[i] = do(id, broker)
			}
		})
	}
	group.Wait()
	failures := admin.Failures[int32]{}
	for i, err := range errs {
		if err != nil {
			failures[ids[i]] = err
		}
	}
	return failures
}
