// Judges seals and proofs with Go's sumdb packages. It reads a JSON list of cases on standard
// input, and prints one line for each: "ok", or the reason for refusing it.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type testCase struct {
	Key   string // The log's vkey.
	Proof string // A tlog-proof of Leaf, or a consistency proof from the seal Old.
	Leaf  []byte
	Old   string
}

func openSeal(text, vkey string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(vkey)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	lines := strings.Split(opened.Text, "\n")
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return tree, err
	}
	tree.Hash, err = tlog.ParseHash(lines[2])
	return tree, err
}

func judge(c testCase) error {
	head, seal, _ := strings.Cut(strings.TrimPrefix(c.Proof, "c2sp.org/tlog-proof@v1\n"), "\n\n")
	tree, err := openSeal(seal, c.Key)
	if err != nil {
		return err
	}
	lines := strings.Split(head, "\n")
	hashes := make([]tlog.Hash, len(lines)-1)
	for i, line := range lines[1:] {
		if hashes[i], err = tlog.ParseHash(line); err != nil {
			return err
		}
	}
	var index int64
	if _, err := fmt.Sscanf(lines[0], "index %d", &index); err == nil {
		return tlog.CheckRecord(hashes, tree.N, tree.Hash, index, tlog.RecordHash(c.Leaf))
	}
	old, err := openSeal(c.Old, c.Key)
	if err != nil {
		return err
	}
	if lines[0] != fmt.Sprintf("old %d", old.N) {
		return fmt.Errorf("the proof starts from another size")
	}
	return tlog.CheckTree(hashes, tree.N, tree.Hash, old.N, old.Hash)
}

func main() {
	var cases []testCase
	if err := json.NewDecoder(os.Stdin).Decode(&cases); err != nil {
		log.Fatal(err)
	}
	for _, c := range cases {
		if err := judge(c); err != nil {
			fmt.Printf("%q\n", err.Error())
		} else {
			fmt.Println("ok")
		}
	}
}
