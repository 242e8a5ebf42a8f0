package api

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kbal/kbal/internal/fault"
)

const (
	// maxJobs bounds the different requests of one kind that wait or run, and so the answers held in memory.
	maxJobs    = 64
	jobTimeout = 10 * time.Minute
)

var errBusy = errors.New("too many different requests are waiting; try again shortly")

// sharedWork computes one answer for equal requests that arrive together. slots limits how many it computes at once.
type sharedWork struct {
	slots *semaphore.Weighted
	mu    sync.Mutex
	jobs  map[string]*job
}

// job is one computation, and the requests that wait for it.
type job struct {
	waiters int
	stop    context.CancelFunc
	// done is closed once answer and err are set.
	done   chan struct{}
	answer answer
	err    error
}

// do runs work under the server's context, so that one client's leaving does not fail the others. The work is stopped
// when the last of them has left.
func (s *sharedWork) do(
	server, request context.Context, key string, work func(context.Context) (answer, error),
) (answer, error) {
	j, err := s.join(server, key, work)
	if err != nil {
		return answer{}, err
	}
	defer s.leave(key, j)
	select {
	case <-j.done:
		return j.answer, j.err
	case <-request.Done():
		return answer{}, request.Err()
	}
}

// join returns the job for the key, which it starts if there is none.
func (s *sharedWork) join(
	server context.Context, key string, work func(context.Context) (answer, error),
) (*job, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[key]; j != nil {
		j.waiters++
		return j, nil
	}
	if len(s.jobs) >= maxJobs {
		return nil, errBusy
	}
	if s.jobs == nil {
		s.jobs = map[string]*job{}
	}
	ctx, stop := context.WithTimeout(server, jobTimeout)
	j := &job{waiters: 1, stop: stop, done: make(chan struct{})}
	s.jobs[key] = j
	go func() {
		defer close(j.done)
		if j.err = s.slots.Acquire(ctx, 1); j.err != nil {
			return
		}
		defer s.slots.Release(1)
		j.err = fault.Contain(func() (err error) {
			j.answer, err = work(ctx)
			return err
		})
	}()
	return j, nil
}

// leave lets no later request join a job that has ended, and stops one that nobody waits for.
func (s *sharedWork) leave(key string, j *job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ended := false
	select {
	case <-j.done:
		ended = true
	default:
	}
	if j.waiters--; ended || j.waiters == 0 {
		if j.stop(); s.jobs[key] == j {
			delete(s.jobs, key)
		}
	}
}
