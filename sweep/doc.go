// Package sweep measures how many workers a function wants.
//
// [Run] calls the function at several worker counts, or sizes, and looks for the knee: the
// fewest workers within 5% of the best throughput. It then holds that size under sustained
// load, and corrects or withdraws an answer that does not last. When the figures cannot tell
// sizes apart, the answer is a range.
//
//	result, err := sweep.Run(ctx, func(ctx context.Context) error {
//		return store.Put(ctx, item)
//	})
//	if err != nil {
//		return err
//	}
//	fmt.Println(result.Answer.Sentence)
//
// The work is real, and runs thousands of times. The command "workpool sweep" is built on this
// package, and "workpool report" draws what [Result.Write] saves. A sweep also works inside a
// [testing/synctest] bubble.
package sweep
