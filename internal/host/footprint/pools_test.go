package footprint

import (
	"runtime"
	"sync"
	"testing"
	"weak"
)

func TestAPooledBufferIsFreed(t *testing.T) {
	pool, buffer := new(sync.Pool), new([1 << 20]byte)
	left := weak.Make(buffer)
	pool.Put(buffer)
	if EmptyPools(); left.Value() != nil {
		t.Error("it is still held")
	}
	runtime.KeepAlive(pool)
}
