// Computes roots from the lines of excerpts with Go's sumdb/tlog. It reads a JSON list of cases
// on standard input, and prints the hex root of each.
package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"math/bits"
	"os"

	"golang.org/x/mod/sumdb/tlog"
)

type testCase struct {
	Lines []string
	Size  int64
}

// subtrees holds the root of each subtree that the lines give, by tlog's index for it.
type subtrees map[int64]tlog.Hash

func (known subtrees) hash(level int, n int64) tlog.Hash {
	if hash, ok := known[tlog.StoredHashIndex(level, n)]; ok {
		return hash
	}
	if level == 0 {
		log.Fatalf("event %d lies inside a withheld subtree", n)
	}
	return tlog.NodeHash(known.hash(level-1, 2*n), known.hash(level-1, 2*n+1))
}

func (known subtrees) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		hashes = append(hashes, known.hash(tlog.SplitStoredHashIndex(index)))
	}
	return hashes, nil
}

func read(lines []string) subtrees {
	known, index := subtrees{}, int64(0)
	for _, line := range lines {
		var stated struct {
			Withheld int64
			Root     string
		}
		if err := json.Unmarshal([]byte(line), &stated); err != nil {
			log.Fatal(err)
		}
		count, hash := int64(1), tlog.RecordHash([]byte(line))
		if stated.Withheld > 0 {
			count = stated.Withheld
			if _, err := hex.Decode(hash[:], []byte(stated.Root)); err != nil {
				log.Fatal(err)
			}
		}
		known[tlog.StoredHashIndex(bits.TrailingZeros64(uint64(count)), index/count)] = hash
		index += count
	}
	return known
}

func main() {
	var cases []testCase
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		log.Fatal(err)
	}
	for _, c := range cases {
		root, err := tlog.TreeHash(c.Size, read(c.Lines))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(hex.EncodeToString(root[:]))
	}
}
