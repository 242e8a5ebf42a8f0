package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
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
	group singleflight.Group
	jobs  atomic.Int32
}

// do runs work under the server's context, so that one client's leaving does not fail the others.
func (s *sharedWork) do(
	server, request context.Context, key string, work func(context.Context) (answer, error),
) (answer, error) {
	done := s.group.DoChan(key, func() (_ any, err error) {
		// net/http does not recover a panic in this goroutine, and a crash would stop a running change.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("internal error: %v", cause)
			}
		}()
		defer s.jobs.Add(-1)
		if s.jobs.Add(1) > maxJobs {
			return nil, errBusy
		}
		ctx, cancel := context.WithTimeout(server, jobTimeout)
		defer cancel()
		if err := s.slots.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.slots.Release(1)
		return work(ctx)
	})
	select {
	case result := <-done:
		shared, _ := result.Val.(answer)
		return shared, result.Err
	case <-request.Done():
		return answer{}, request.Err()
	}
}
