package jsondoc

import (
	"cmp"
	"errors"
	"runtime"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// List stands for a long list in a document. [Decode] only notes where its
// items are, so that [DecodeItems] can decode them in parallel.
type List struct {
	pointer jsontext.Pointer
	spans   []span
}

type span struct{ start, end int64 }

// Len returns the number of items.
func (l *List) Len() int { return len(l.spans) }

// UnmarshalJSONFrom checks the list's syntax, and notes where its items are.
func (l *List) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if l.spans = nil; dec.PeekKind() != '[' {
		// This accepts null, and gives anything else the usual error.
		return json.UnmarshalDecode(dec, new([]struct{}))
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	for l.pointer = dec.StackPointer(); dec.PeekKind() != ']'; {
		item, err := dec.ReadValue()
		if err != nil {
			return err
		}
		l.spans = append(l.spans, span{dec.InputOffset() - int64(len(item)), dec.InputOffset()})
	}
	_, err := dec.ReadToken()
	return err
}

// DecodeItems decodes a list of the document in data. Each item starts as a copy of
// blank, which must hold no slice or map. The error is the one that Decode would give for the first bad item.
func DecodeItems[T any](data []byte, list List, blank T, options ...json.Options) ([]T, error) {
	items, joined := make([]T, list.Len()), withRules(options)
	errs := make([]error, runtime.GOMAXPROCS(0))
	var workers sync.WaitGroup
	for w := range errs {
		workers.Go(func() {
			for i := len(items) * w / len(errs); i < len(items)*(w+1)/len(errs) && errs[w] == nil; i++ {
				items[i] = blank
				if err := json.Unmarshal(data[list.spans[i].start:list.spans[i].end], &items[i], joined); err != nil {
					errs[w] = explain(data, list.locate(i, err))
				}
			}
		})
	}
	workers.Wait()
	return items, cmp.Or(errs...)
}

// locate turns the place of an error in an item into its place in the document.
func (l *List) locate(item int, err error) error {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		semantic.ByteOffset += l.spans[item].start
		semantic.JSONPointer = l.pointer.AppendToken(strconv.Itoa(item)) + semantic.JSONPointer
	}
	return err
}
