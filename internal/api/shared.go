package api

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// mostJobs bounds the different requests of one kind that wait or run, and so the answers held in memory.
	mostJobs   = 64
	jobTimeout = 10 * time.Minute
)

var errBusy = errors.New("too many different requests are waiting; try again shortly")

// turns lets as many callers work at once as it has capacity.
type turns chan struct{}

func (t turns) take(ctx context.Context) (giveBack func(), err error) {
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// sharedWork gives requests that ask the same thing at the same time one answer, worked out once.
type sharedWork struct {
	turns  turns
	flight singleflight.Group
	jobs   atomic.Int32
}

// do runs work under the server's context, so that one client's leaving does not fail the others.
func (s *sharedWork) do(server, request context.Context, key string, work func(context.Context) (answer, error)) (answer, error) {
	done := s.flight.DoChan(key, func() (_ any, err error) {
		// No handler is above this goroutine to catch a panic, which would end a change in progress.
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("internal error: %v", cause)
			}
		}()
		defer s.jobs.Add(-1)
		if s.jobs.Add(1) > mostJobs {
			return nil, errBusy
		}
		ctx, cancel := context.WithTimeout(server, jobTimeout)
		defer cancel()
		giveBack, err := s.turns.take(ctx)
		if err != nil {
			return nil, err
		}
		defer giveBack()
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
